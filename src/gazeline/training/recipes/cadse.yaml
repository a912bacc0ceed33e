# CADSE, section 4. The paper names no loss, schedule or number of epochs: see docs/papers.md.
# To fine-tune as the paper does, add init=FOLDER of a cadse-pretrain run.
model: cadse
optimizer: radam
learning_rate: 1e-4
batch_size: 128
warmup: 0
schedule: cosine
loss: l1
epochs: 80
