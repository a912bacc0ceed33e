# The thesis, section 4.2.4. Its other rows: model=resnet14-eyes-sei and so on.
model: ares-gaze
optimizer: sgd
momentum: 0.9
learning_rate: 0.128
warmup: 0.05
schedule: cosine
weight_decay: 3e-4
loss: smooth-l1
batch_size: 48
epochs: 120
