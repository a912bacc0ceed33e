# As release 0.2.0 shipped it, for resuming the runs that it began.
init: ares-gaze-small.0.2.0
name: finetuned
optimizer: adamw
learning_rate: 5e-4
weight_decay: 0.01
loss: angular
batch_size: 64
epochs: 20
augment: {mirror: true, gamma: 0.3, contrast: 0.3, light: 0.3, blur: 0.8, noise: 4, shift: 0.03}
