"""The ways in which serial links have broken, against the real firmware."""

import os
import random
import time
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.desk_board import PacedLine
from benchmarks.endurance import noisy_run
from benchmarks.shapes import random_model
from dutypoint_edge.errors import MismatchError, RigError
from dutypoint_edge.link import Link, open_link
from dutypoint_edge.link.frames import LONGEST_FRAME, FrameReader, encode_frame
from dutypoint_edge.link.messages import Kind
from dutypoint_hil.rig import Rig


def link_over(read, write, patience=5.0):
    return Link(SimpleNamespace(read=read, write=write), "the line", patience)


def agreeing_run(model, readings, link):
    rig = Rig(model, link)
    rig.replay(readings)
    rig.require_agreement()
    assert rig.samples == len(readings)


@given(st.lists(st.binary(min_size=1, max_size=600), max_size=4), st.integers(1, 700))
def test_messages_survive_any_cutting_of_the_stream(messages, size):
    stream, reader = b"boot" + b"".join(map(encode_frame, messages)), FrameReader()
    pieces = (stream[at : at + size] for at in range(0, len(stream), size))
    assert [message for piece in pieces for message in reader.feed(piece)] == messages


def test_no_flipped_bit_is_taken_for_a_message(desk):
    frame = encode_frame(bytes([Kind.GREET, 0, 1, 2]))
    for bit in range(8, 8 * len(frame) - 8):
        flipped = (int.from_bytes(frame) ^ 1 << bit).to_bytes(len(frame))
        desk.write(flipped)
        assert FrameReader().feed(flipped) == []
    assert desk.read() == b""
    assert Link(desk, "desk").greet().damaged_frames >= 8 * (len(frame) - 2)


def test_the_board_reads_runs_of_every_length(desk):
    link = Link(desk, "desk")
    for length in range(240, 261):  # COBS starts a new block after 254 bytes that are not zero
        link.request(Kind.GREET, b"\x07" * length)
    assert link.repeats == 0


def test_a_board_that_is_deaf_and_then_noisy_after_opening_is_greeted(desk, model, readings):
    awake, noise = time.monotonic() + 2.0, [b"rst:0x1 (POWERON)\r\n\x00\xff\x00ets Jun  8"]

    def write(data):
        if time.monotonic() > awake:
            desk.write(data)

    def read():
        return noise.pop() if noise and time.monotonic() > awake else desk.read()

    agreeing_run(model, readings[:50], link_over(read, write))


def test_one_byte_for_each_read_and_write(desk, model, readings):
    waiting = bytearray()

    def read():
        if not waiting:
            waiting.extend(desk.read())
        return bytes([waiting.pop(0)]) if waiting else b""

    link = link_over(read, lambda data: [desk.write(bytes([byte])) for byte in data])
    agreeing_run(model, readings[:100], link)


def test_two_frames_in_one_read_and_a_repeat_does_not_step_twice(desk, model, readings):
    link = link_over(desk.read, lambda data: desk.write(data + data))
    agreeing_run(model, readings, link)


def test_a_lost_reply_does_not_step_twice(desk, model, readings):
    replies = iter(range(10**6))
    link = link_over(
        lambda: (data := desk.read()) and (data if next(replies) % 9 < 8 else b""), desk.write
    )
    agreeing_run(model, readings[:200], link)
    assert link.repeats >= 5


def test_endless_bytes_with_no_delimiter(desk):
    desk.write(b"\x55" * 100_000)
    assert Link(desk, "desk").greet().generation == 0

    reader = FrameReader()
    for _ in range(100):
        reader.feed(b"\x55" * 10_000)
    assert len(reader._rest) <= LONGEST_FRAME
    with pytest.raises(RigError, match="baud rate"):
        link_over(lambda: b"\x55" * 4096, lambda data: None, patience=0.1).greet()


def test_spoilt_frames_change_no_verdict(desk):
    spoilt, differing = noisy_run(desk, 3000, 0.01)
    assert spoilt >= 10
    assert differing == 0


def test_both_directions_of_the_line_are_used_at_once(desk, model, readings):
    line = PacedLine(desk, 115200)
    agreeing_run(model, readings, Link(line, "desk"))
    assert line.received * 10 / 115200 > 0.9 * line.seconds


def test_a_line_that_carries_one_direction_at_a_time(desk, model, readings):
    line = PacedLine(desk, 115200)

    def write(data):
        if line._coming:  # a collision
            line._coming = b""
        else:
            line.write(data)

    link = link_over(line.read, write)
    agreeing_run(model, readings[:200], link)
    assert link.repeats == 3


def test_a_reset_in_mid_run_is_noticed(desk, model, readings):
    rig = Rig(model, Link(desk, "desk"))
    rig.replay(readings[:20])
    desk.power_on()
    with pytest.raises(RigError, match="restarted") as raised:
        rig.replay(readings[20:40])
    assert "refused (4)" in raised.value.__notes__[0]


def test_a_second_program_that_takes_over_is_noticed(desk, model, readings):
    first = Rig(model, Link(desk, "desk"))
    Rig(model, Link(desk, "desk"))
    with pytest.raises(RigError, match="another program"):
        first.replay(readings[:20])


def test_a_second_reader_that_steals_bytes_changes_no_verdict(desk, model, readings):
    chance = random.Random(0)
    link = link_over(lambda: desk.read()[9 * (chance.random() < 0.1) :], desk.write)
    agreeing_run(model, readings[:200], link)
    assert link.repeats > 0


@pytest.mark.skipif(os.name != "posix", reason="Windows has no pty, and never shares a port")
def test_a_port_is_not_opened_twice_and_its_loss_is_noticed():
    far, near = os.openpty()
    with open_link(os.ttyname(near)) as link:
        with pytest.raises(RigError, match="Another program"), open_link(os.ttyname(near)):
            pass
        os.close(far)
        with pytest.raises(RigError, match="was lost"):
            link.greet()
    os.close(near)


def test_no_board_is_never_green(model):
    with pytest.raises(RigError, match="Nothing answers"):
        Rig(model, link_over(lambda: b"", lambda data: None, patience=0.1))
    with open_link("loop://") as echo:
        echo.patience = 0.1
        with pytest.raises(RigError, match="no answer from dutypoint firmware"):
            Rig(model, echo)


def test_yesterdays_model_is_never_green(desk):
    with pytest.raises(MismatchError, match="not this one"):
        Rig(random_model(2, 2, 2, 2, seed=1), Link(desk, "desk"))


def test_gaps_and_wild_readings_are_judged_as_on_the_host(desk, model, readings):
    rng = np.random.default_rng(0)
    wild = rng.choice([np.nan, np.inf, -3e38, 1e-42, -0.0, 399.0], readings.shape)
    values = np.where(rng.random(readings.shape) < 0.05, wild, readings)
    rig = Rig(model, Link(desk, "desk"))
    rig.replay(values, rng.choice([0, 0, 0, 0, 0, 0, 1, 5, 2**32 - 1], len(values)))
    assert (rig.samples, rig.differing) == (len(values), 0)
