import av
import cv2
import numpy as np
import pytest
from face_scenes import head

from gazeline.faces.picture import Picture, Square, YuvPicture


def test_a_square_crops_the_pixels_that_it_covers():
    square = Square(69.5, 59.5, 40)
    np.testing.assert_array_equal(Picture(head()).cut_rgb(square.image_from_crop(40), 40), head()[40:80, 50:90])
    mirrored = Picture(head()).cut_rgb(square.image_from_crop(40, mirrored=True), 40)
    np.testing.assert_array_equal(mirrored, head()[40:80, 89:49:-1])
    turned = Picture(head()).cut_rgb(square._replace(angle_rad=np.pi / 2).image_from_crop(40), 40)
    np.testing.assert_array_equal(turned, np.rot90(head()[40:80, 50:90]))


def test_a_large_square_is_averaged_down():
    crop = Picture(head()).cut_rgb(Square.around(200, 200).image_from_crop(50), 50)
    assert np.abs(crop - cv2.resize(head(), (50, 50), interpolation=cv2.INTER_AREA).astype(int)).max() <= 2


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("bt709", [False, True])
def test_planes_give_the_colours_that_ffmpeg_encoded(full_range, bt709):
    image = cv2.GaussianBlur(head(), (0, 0), 2)
    frame = av.VideoFrame.from_ndarray(image, format="rgb24").reformat(
        format="yuv420p", dst_colorspace="ITU709" if bt709 else "ITU601", dst_color_range=2 if full_range else 1
    )
    planes = [np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:, : plane.width] for plane in frame.planes]
    picture, crop = YuvPicture(*planes, full_range, bt709), Square(99.5, 99.5, 180).image_from_crop(180)
    assert np.abs(picture.cut_rgb(crop, 180) - image[10:190, 10:190].astype(int)).mean() < 1
    assert np.abs(picture.mirrored().cut_rgb(crop, 180) - image[10:190, 189:9:-1].astype(int)).mean() < 1.2
    assert np.abs(picture.grey_from_luma(picture.luma) - Picture(image).luma.astype(int)).mean() < 3
