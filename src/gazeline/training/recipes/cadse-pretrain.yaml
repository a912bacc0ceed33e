# CADSE's pre-training on ETH-XGaze.
base: cadse
epochs: 25
