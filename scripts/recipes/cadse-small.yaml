# The shipped CADSE, refreshed in the same way as the default.
base: ares-gaze-small.yaml
model: cadse-small
init: cadse-small.0.2.0
max_steps: 2000
learning_rate: 7e-4
clip_norm: 1
