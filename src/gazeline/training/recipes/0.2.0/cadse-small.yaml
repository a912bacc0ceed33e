# As release 0.2.0 shipped it, for resuming the runs that it began.
base: ares-gaze-small.yaml
model: cadse-small.0.2.0
epochs: 8
batch_size: 512
learning_rate: 2e-3
warmup: 0.05
ema: 0.999
clip_norm: 1
discount_unsure: false
head_weight: 0.25
augment: {blur: 0.6, shift: 0.02, surround_warp: 0}
