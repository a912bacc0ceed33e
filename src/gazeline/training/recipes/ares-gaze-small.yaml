# The default model, for renders from `gazeline synthesize --prepared --grey`. See docs/model-card.md.
model: ares-gaze-small
epochs: 31
batch_size: 1024
learning_rate: 3e-3
weight_decay: 0.15
ema: 0.999
eyes_open_weight: 0.2
keep: last
validation_share: 0.02
# Strong changes of tone keep the network from leaning on what only renders have.
augment: {mirror: true, gamma: 0.6, contrast: 0.2, light: 0.25, patches: 0.5, blur: 1.0, noise: 4, shift: 0.03}
