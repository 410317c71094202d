import math

import numpy as np
from hypothesis import assume, example, given
from numpy.testing import assert_allclose
from pytest import approx

from rpent.geometry import pose
from rpent.geometry.pose import Pose
from rpent.geometry.vectors import capped, distance_to_segment
from tests.support.geometry import angles, axes, numbers, rodrigues, rotations, vectors


def angle_between(first, second):
    return math.acos(np.clip((np.trace(first.T @ second) - 1) / 2, -1, 1))


@given(axes, angles)
def test_quaternions_are_xyzw(axis, angle):
    quat = np.array([*axis * math.sin(angle / 2), math.cos(angle / 2)])
    made = Pose.from_quat([0, 0, 0], quat)
    assert_allclose(made.rotation, rodrigues(axis * angle), atol=1e-9)
    assert abs(made.quat @ quat) == approx(1)
    assert made.quat[np.abs(made.quat).argmax()] > 0


@given(vectors, rotations, vectors)
def test_frames_agree_with_homogeneous_matrices(position, rotation, point):
    matrix = np.block([[rotation, position[:, None]], [np.zeros(3), 1]])
    frame = Pose(position, rotation)
    assert_allclose(frame.to_world(point), (matrix @ [*point, 1])[:3], atol=1e-9)
    assert_allclose(frame.to_local(point), np.linalg.solve(matrix, [*point, 1])[:3], atol=1e-9)


@given(rotations, axes, angles)
@example(pose.DOWN, np.array([0.0, 0.0, 1.0]), math.pi)
def test_turn_between_is_the_shortest_turn_in_the_world_frame(start, axis, angle):
    end = rodrigues(axis * angle) @ start
    assert_allclose(pose.turned(start, axis * angle), end, atol=1e-9)
    turn = pose.turn_between(start, end)
    assert np.linalg.norm(turn) == approx(abs(angle), abs=1e-7)
    assert_allclose(rodrigues(turn) @ start, end, atol=1e-7)


@given(numbers(-100, 100))
def test_wrapping_keeps_the_direction(angle):
    assert abs(pose.wrapped(angle)) <= math.pi
    assert np.exp(1j * pose.wrapped(angle)) == approx(np.exp(1j * angle))


@given(angles, angles)
def test_yaw_and_pitch_read_back(yaw, pitch):
    assume(abs(math.cos(pitch)) > 0.01)
    rotation = pose.from_yaw_pitch(yaw, pitch)
    assert_allclose(rotation[:, 2], [0, math.sin(pitch), -math.cos(pitch)], atol=1e-9)
    assert pose.wrapped(pose.yaw_of(rotation) - yaw) == approx(0, abs=1e-7)
    assert pose.wrapped(pose.pitch_of(rotation) - pitch) == approx(0, abs=1e-7)


@given(axes, axes)
def test_from_axes_is_a_rotation_with_those_axes(approach, fingers):
    assume(abs(approach @ fingers) < 0.98)
    rotation = pose.from_axes(3 * approach, fingers)
    assert_allclose(rotation.T @ rotation, np.eye(3), atol=1e-9)
    assert np.linalg.det(rotation) == approx(1)
    assert_allclose(rotation[:, 2], approach, atol=1e-9)
    assert rotation[:, 1] @ fingers == approx(math.sqrt(1 - (approach @ fingers) ** 2))


@given(rotations, rotations)
def test_the_nearer_twin_is_nearer(rotation, reference):
    twins = [rotation, rotation @ rodrigues([0, 0, math.pi])]
    chosen = pose.nearer_twin(rotation, reference)
    assert any(np.allclose(chosen, twin) for twin in twins)
    nearest = min(angle_between(twin, reference) for twin in twins)
    assert angle_between(chosen, reference) == approx(nearest, abs=1e-6)


@given(rotations, axes)
@example(pose.DOWN, np.array([0.0, 0.0, 1.0]))
def test_pointing_turns_no_more_than_it_must(rotation, approach):
    result = pose.pointed(rotation, approach)
    assert_allclose(result[:, 2], approach, atol=1e-6)
    needed = math.acos(np.clip(rotation[:, 2] @ approach, -1, 1))
    assert angle_between(rotation, result) == approx(needed, abs=1e-6)


@given(vectors, numbers(0.001, 3))
def test_capping_keeps_the_direction(values, limit):
    short = capped(values, limit)
    assert np.linalg.norm(short) == approx(min(np.linalg.norm(values), limit))
    assert short @ values == approx(np.linalg.norm(short) * np.linalg.norm(values))


@given(vectors, vectors, vectors)
def test_distance_to_a_segment_agrees_with_sampling(point, start, end):
    sampled = np.linalg.norm(np.linspace(start, end, 4001) - point, axis=1).min()
    assert distance_to_segment(point[None], start, end)[0] == approx(sampled, abs=1e-3)
