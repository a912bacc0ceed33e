"""The colour of one point in or around an eye: lids slide over the photo, and the eyeball is ray-traced."""

import math

import numpy as np
from numba import njit

from gazeline.synthesis.eyes import Eyes
from gazeline.synthesis.head import LID_COLUMNS, PX_PER_MM, TEXTURE_LEFT_MM, TEXTURE_TOP_MM
from gazeline.synthesis.shape import APEX_MM, LIMBUS_DEPTH_MM

Triple = tuple[float, float, float]

_GLOBE_MM, _CORNEA_MM, _IRIS_DEPTH_MM = 12.0, 7.8, 9.7
_CORNEA_INDEX = 1.376

kernel = njit(cache=True, fastmath=True, error_model="numpy")
inlined = njit(cache=True, fastmath=True, error_model="numpy", inline="always")


@kernel
def _dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def _along(a: Triple, b: Triple, steps: float) -> Triple:
    return a[0] + steps * b[0], a[1] + steps * b[1], a[2] + steps * b[2]


@kernel
def scaled(a: Triple, factor: float) -> Triple:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel
def _mix(a: Triple, b: Triple, share: float) -> Triple:
    return _along(scaled(a, 1 - share), b, share)


@kernel
def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)


@kernel
def _peak(value: float, at: float, reach: float) -> float:
    return _ramp(abs(value - at), reach, 0.0)


@inlined
def _row(table: np.ndarray, row: int) -> Triple:
    return table[row, 0], table[row, 1], table[row, 2]


@inlined
def fetch(texture: np.ndarray, px_per_mm: float, x_mm: float, y_mm: float) -> tuple[Triple, float]:
    """Bilinear colour and alpha of the texture."""
    x = min(max((x_mm - TEXTURE_LEFT_MM) * px_per_mm - 0.5, 0.0), texture.shape[1] - 1.01)
    y = min(max((y_mm - TEXTURE_TOP_MM) * px_per_mm - 0.5, 0.0), texture.shape[0] - 1.01)
    j, i = np.uint32(x), np.uint32(y)
    k, m = np.uint32(j + 1), np.uint32(i + 1)
    right, down = x - j, y - i
    a, b, c, d = (1 - right) * (1 - down), right * (1 - down), (1 - right) * down, right * down
    return (
        a * texture[i, j, 0] + b * texture[i, k, 0] + c * texture[m, j, 0] + d * texture[m, k, 0],
        a * texture[i, j, 1] + b * texture[i, k, 1] + c * texture[m, j, 1] + d * texture[m, k, 1],
        a * texture[i, j, 2] + b * texture[i, k, 2] + c * texture[m, j, 2] + d * texture[m, k, 2],
    ), texture[i, j, 3] / 255


@inlined
def _lids_at(lids: np.ndarray, side: int, across: float) -> tuple[float, float]:
    column = min(max(across, 0.0), 0.9999) * (LID_COLUMNS - 1)
    j = int(column)
    share = column - j
    return (
        lids[side, 0, j] * (1 - share) + lids[side, 0, j + 1] * share,
        lids[side, 1, j] * (1 - share) + lids[side, 1, j + 1] * share,
    )


@inlined
def shade_eye(
    eyes: Eyes, side: int, texture: np.ndarray, x: float, y: float, point: Triple, ray: Triple
) -> tuple[Triple, float]:
    """The colour at (x, y) of the texture, seen at `point` along the unit `ray`, and how much of it is skin."""
    across = (x - eyes.corners_x_mm[side, 0]) / (eyes.corners_x_mm[side, 1] - eyes.corners_x_mm[side, 0])
    upper, lower = _lids_at(eyes.lids_y_mm, side, across)
    rest_upper, rest_lower = _lids_at(eyes.rest_lids_y_mm, side, across)
    lowered, unfolded, relief = upper - rest_upper, 0.0, 0.0
    middle = _ramp(min(across, 1 - across), 0.0, 0.25)
    plain = _row(eyes.lid_rgb, side)
    if y <= upper:
        # The lash line moves whole, the skin above it unfolds, and the brow stays.
        height, fold = upper - y, 1 + eyes.lid_slack_mm + 0.75 * max(lowered, 0.0)
        near, far = _ramp(height, fold, 1.0), _ramp(height, 9.0 + max(lowered, 0.0), 3.0)
        source_y = y - lowered * (eyes.unfolding * near + (1 - eyes.unfolding) * far)
        stretched = 0.85 * _ramp(eyes.unfolding * lowered, 0.8, 3.5) * _ramp(height, fold + 0.5, 0.55 * fold)
        creaseless = eyes.crease_fade * _ramp(height, 8.5, 5.0) * middle
        unfolded = max(stretched, creaseless) * _ramp(height, 0.5, 1.6)
        relief = 1.5 * eyes.relief[3] * _peak(height, max(eyes.crease_mm + eyes.unfolding * lowered, 1.0), 1.6)
    elif y >= lower:
        source_y = y - (lower - rest_lower) * _ramp(y - lower, 10.0, 1.0)
        # Skin from further down covers the lower lashes and any make-up.
        plain = fetch(texture, PX_PER_MM, x, source_y + 4.0)[0]
        unfolded = eyes.lower_fade * middle * _ramp(y - lower, 6.0, 3.0)
        # The mesh is too coarse to shade the lid's own bulges.
        relief = eyes.relief[0] * _peak(y - lower, 0.5, 1.0) + eyes.relief[1] * _peak(y - lower, 2.0, 2.0)
        relief += eyes.relief[2] * _peak(y - lower, eyes.roll_mm, 2.0)
    else:
        source_y = rest_upper + (y - upper) / (lower - upper) * (rest_lower - rest_upper)
    # Plain skin also covers make-up and lashes beyond the outer corner.
    past_outer = eyes.corners_x_mm[0, 0] - x if side == 0 else x - eyes.corners_x_mm[1, 1]
    if y < upper:
        wing = _ramp(past_outer, -5.0, -1.0) * _ramp(past_outer, 7.0, 4.0) * _peak(upper - y, 3.5, 3.5)
        unfolded = max(unfolded, min(1.5 * wing, 1.0) * eyes.lower_fade)
    photo = scaled(_mix(fetch(texture, PX_PER_MM, x, source_y)[0], plain, unfolded), 1 + middle * relief)
    # The narrower the opening, the less of the room lights the eye: its corners dim, and so does a lowered gaze.
    dimness = eyes.corner_shadow * min((2 * across - 1) ** 2, 1.0)
    dimness += (1 - dimness) * eyes.narrow_shadow * _ramp(lower - upper, 11.0, 1.0)
    # That shade has no sharp edge at the corners, where the measured lids are least sure.
    cornered = _ramp(min(across, 1 - across), 0.3, 0.1)
    feather = 0.05 + eyes.feather_mm * cornered
    depth = min(y - upper, lower - y) - 20 * max(-across, across - 1, 0.0)
    overhang = _overhang(eyes, side, x, y - upper) * (1 - dimness * cornered * _ramp(depth, -feather, feather))
    inside = _ramp(min(y - upper, lower - y), 0.0, 0.25)
    if inside == 0:
        return scaled(photo, overhang), 1.0

    from_globe = _along(point, _row(eyes.globes_mm, side), -1.0)
    from_old_iris = abs(x - eyes.rest_iris_mm[side, 0]) - eyes.rest_iris_mm[side, 2]
    if eyes.own:
        # The photographed iris lies behind the lids, so it slides against them as the head turns.
        behind = max(-LIMBUS_DEPTH_MM - from_globe[2], 0.0) / ray[2] * _ramp(from_old_iris, 5.0, 1.0)
        deep_y = min(max(y + behind * ray[1], upper + 0.2), lower - 0.4)
        return scaled(
            _mix(photo, fetch(texture, PX_PER_MM, x + behind * ray[0], deep_y)[0], inside), overhang
        ), 1 - inside

    # Away from the old iris, the photo's own sclera and corners show.
    white = _mix((eyes.sclera_rgb[0], eyes.sclera_rgb[1], eyes.sclera_rgb[2]), photo, _ramp(from_old_iris, 0.9, 3.2))
    # The flash made the inner corner glitter; in other light it is dull.
    caruncle = eyes.caruncle[0] * _ramp(across if side else 1 - across, 0.24, 0.14)
    white = _mix(white, scaled(_row(eyes.lid_rgb, side), eyes.caruncle[1]), caruncle)
    white = scaled(white, 1 - dimness * (1 - cornered))
    ball, glint = _trace_eyeball(eyes, side, from_globe, ray, white, _ramp(min(across, 1 - across), 0.03, 0.1))
    shadow = (1 - eyes.lid_shadow * math.exp((upper - y) / eyes.lid_shadow_mm)) * (
        1 - eyes.lower_shadow * math.exp((y - lower) / 0.5)
    )
    ball = _along(scaled(ball, shadow), (1.0, 1.0, 1.0), glint * _ramp(y - upper, 0.3, 0.8 + eyes.lid_shadow_mm))
    # Lids are thick: from below or above, the wet margin of one of them shows.
    deep_y = y + eyes.margin_mm * ray[1] / max(ray[2], 0.4)
    margin = max(0.55 * _ramp(upper - deep_y, -0.1, 0.1), _ramp(deep_y - lower, -0.1, 0.1))
    ball = _mix(ball, scaled(_row(eyes.lid_rgb, side), 0.5 + 0.55 * margin), min(2 * margin, 1.0))
    return scaled(_mix(photo, ball, inside), overhang), 1 - inside


@inlined
def _overhang(eyes: Eyes, side: int, x: float, below_lid: float) -> float:
    """The light left under the upper lid at either corner, where its fold runs on and down past the opening.

    A portrait's flash fills these hollows, but light from above does not.
    """
    before, after = eyes.corners_x_mm[side, 0] - x, x - eyes.corners_x_mm[side, 1]
    beyond, corner = max(before, after), side ^ int(after > before)
    darkness, length, slope, depth = (
        eyes.folds[corner, 0],
        eyes.folds[corner, 1],
        eyes.folds[corner, 2],
        eyes.folds[corner, 3],
    )
    along = _ramp(beyond, -9.0, -3.0) * _ramp(beyond, length, 0.4 * length - 1)
    fold = darkness * along * min(1.4 * _peak(below_lid - slope * max(beyond, 0.0), 0.4 * depth, depth), 1.0)
    hollow = (
        eyes.folds[corner, 4] * min(1.6 * _peak(beyond, -3.0, 5.5), 1.0) * _peak(below_lid + 0.4 * beyond, 1.8, 4.0)
    )
    return (1 - fold) * (1 - hollow)


@kernel
def _hit_sphere(start: Triple, ray: Triple, radius: float) -> float:
    """The distance along the ray to a sphere about the origin, or 1000 if it misses."""
    middle = -_dot(start, ray)
    inside = radius * radius - _dot(start, start) + middle * middle
    return middle - math.sqrt(inside) if inside > 0 else 1000.0


@inlined
def _trace_eyeball(
    eyes: Eyes, side: int, start: Triple, ray: Triple, white: Triple, clear: float
) -> tuple[Triple, float]:
    axis = _row(eyes.axes, side)
    from_cornea = _along(start, axis, _CORNEA_MM - APEX_MM)
    to_globe, to_cornea = _hit_sphere(start, ray, _GLOBE_MM), _hit_sphere(from_cornea, ray, _CORNEA_MM)
    if min(to_globe, to_cornea) > 100:
        return white, 0.0
    hit = _along(start, ray, min(to_globe, to_cornea))
    forward = _dot(hit, axis)
    radial = _along(hit, axis, -forward)
    off_axis = math.sqrt(_dot(radial, radial) + (eyes.iris_oval - 1) * radial[1] ** 2) if forward > 0 else _GLOBE_MM
    iris_share = clear * _ramp(off_axis - eyes.iris_radius_mm, eyes.limbus_blur_mm, -eyes.limbus_blur_mm)
    normal = scaled(hit, 1 / _GLOBE_MM)
    if to_cornea < to_globe:
        normal = scaled(_along(from_cornea, ray, to_cornea), 1 / _CORNEA_MM)
    facing = -_dot(ray, normal)

    colour = white
    if iris_share > 0:
        # Snell's law: the cornea magnifies the pupil and draws it toward the viewer.
        ratio = 1 / _CORNEA_INDEX
        bent = _along(scaled(ray, ratio), normal, ratio * facing - math.sqrt(1 - ratio * ratio * (1 - facing * facing)))
        on_iris = _along(hit, bent, max(forward - _IRIS_DEPTH_MM, 0.0) / max(-_dot(bent, axis), 0.2))
        spoke = _along(on_iris, axis, -_dot(on_iris, axis))
        radius = math.sqrt(_dot(spoke, spoke)) / (0.95 * eyes.iris_radius_mm)
        ring = _ramp(radius, eyes.pupil_share, 1.0) * (len(eyes.iris_rgb) - 1.001)
        iris = _mix(_row(eyes.iris_rgb, int(ring)), _row(eyes.iris_rgb, int(ring) + 1), ring - int(ring))
        streak = eyes.iris_streaks[int((math.atan2(spoke[1], spoke[0]) / 6.3 + 0.5) * len(eyes.iris_streaks))]
        iris = _mix(
            scaled(iris, streak),
            (12.0, 11.0, 12.0),
            eyes.pupil_contrast * _ramp(radius - eyes.pupil_share, 0.05, -0.05),
        )
        colour = _mix(white, iris, iris_share)

    # The cornea mirrors the room, which is most of what one sees of a dark iris.
    mirrored = _along(ray, normal, 2 * facing)
    horizon = 2 * _ramp(mirrored[1] - eyes.room[3], -0.2, 0.2) - 1
    glint = iris_share * max(eyes.room[0] + eyes.room[1] * mirrored[0] + eyes.room[2] * horizon, 0.0)
    for lamp in range(len(eyes.glints)):
        apart = (2 - 2 * _dot(mirrored, _row(eyes.glints, lamp))) / eyes.glints[lamp, 3] ** 2
        glint += eyes.glints[lamp, 4] * _ramp(apart, 1.6, 0.5)
    return colour, glint
