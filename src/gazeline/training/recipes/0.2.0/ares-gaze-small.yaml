# As release 0.2.0 shipped it, for resuming the runs that it began.
model: ares-gaze-small.0.2.0
epochs: 16
batch_size: 64
learning_rate: 1.5e-3
warmup: 0.02
weight_decay: 0.05
ema: 0.9995
discount_unsure: true
eyes_open_weight: 0.2
head_weight: 1
keep: last
validation_share: 0.02
augment:
  mirror: true
  gamma: 0.6
  contrast: 0.2
  light: 0.25
  patches: 0.5
  blur: 1.0
  noise: 4
  shift: 0.03
  surround_warp: 0.04
