# The shipped CADSE, for the same kind of renders as the default model.
base: ares-gaze-small
model: cadse-small
epochs: 8
batch_size: 512
learning_rate: 2e-3
warmup: 0.05
ema: 0.999
clip_norm: 1
discount_unsure: false
head_weight: 0.25
augment: {blur: 0.6, shift: 0.02, surround_warp: 0}
