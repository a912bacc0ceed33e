# The baseline of CADSE's table 2, under CADSE's recipe.
base: cadse
model: resnet50
imagenet: timm/resnet50.a1_in1k
