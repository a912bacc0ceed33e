# What all models share. With 3,000 images and a few hundred steps, the papers' own recipes would barely have begun.
epochs: null
max_steps: 700
batch_size: 32
optimizer: adamw
learning_rate: 3e-3
warmup: 0.1
schedule: cosine
weight_decay: 0.05
clip_norm: 1
loss: angular
augment: {mirror: true, gamma: 0.5, contrast: 0.2, light: 0.4, shift: 0.06}
speedup: cuda-graph
cache: always
workers: 0
