# The shipped CADSE, on the same renders as the default model.
base: ares-gaze-small
model: cadse-small
epochs: 8
batch_size: 512
learning_rate: 2e-3
weight_decay: 0.05
clip_norm: 1
augment: {blur: 0.6, shift: 0.02}
