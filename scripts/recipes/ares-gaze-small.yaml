# The shipped default: 0.2.0's network, which knew only renders, goes on with real faces. See docs/model-card.md.
base: ares-gaze-small
init: ares-gaze-small.0.2.0
architecture:
  outputs: [error_deg, eyes_open, head, eyes_seen, eyes_shut]
epochs: null
max_steps: 6000
learning_rate: 1e-3
weight_decay: 0.05
ema: 0.999
validation_share: 0.01
validate_every: 1000
cache: always
eyes_open_weight: 0.4
# Milder than for renders alone, since the teachers saw the faces unchanged.
augment: {gamma: 0.4, patches: 0.25, blur: 0.6, shift: 0.015, surround_warp: 0}
