# GazeTR-Hybrid, with its authors' settings but for the schedule: see docs/papers.md.
# They pre-train on ETH-XGaze for 50 epochs. To do so too, add init=FOLDER of such a run.
model: gazetr-hybrid
optimizer: adamw
learning_rate: 5e-4
warmup: 0.0625
schedule: cosine
loss: l1
batch_size: 512
epochs: 80
