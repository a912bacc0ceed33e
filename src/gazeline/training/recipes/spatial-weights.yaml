# The spatial-weights CNN. It starts from ImageNet in its paper: add imagenet=FILE of AlexNet's weights.
model: spatial-weights
optimizer: sgd
momentum: 0.9
learning_rate: 0.01
weight_decay: 1e-4
warmup: 0
schedule: cosine
loss: l1
batch_size: 32
epochs: 15
