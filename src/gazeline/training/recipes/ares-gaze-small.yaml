# The default model. docs/model-card.md says how its training data is rendered.
model: ares-gaze-small
epochs: 30
batch_size: 1024
learning_rate: 3e-3
weight_decay: 0.05
ema: 0.999
keep: last
validation_share: 0.02
speedup: cuda-graph
augment:
  mirror: true
  gamma: 0.3
  contrast: 0.2
  light: 0.25
  patches: 0.3
  blur: 0.7
  noise: 4
  shift: 0.02
