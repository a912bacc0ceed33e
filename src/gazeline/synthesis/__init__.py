"""Exactly labelled faces, rendered from frontal portraits.

head = portraits.lift_portrait(image_rgb)
scene = scene.Scene(HeadPose(head_rotation(0, 0.2), np.array([0, 0, 600.0])), gaze_cam, variety=0)
image_rgb = render.render(head, scene, Camera.guess(640, 480)).image_rgb

`dataset.synthesize` renders a folder of portraits in random scenes.
"""
