"""Tests of three kinds. Each notes when it starts, so the time between two is all that pytest and the gate spend."""

import json
import os
import time

import pytest
import torch

STARTS = {"idle": [], "cached": [], "cycle": []}


def pinned():
    return torch.empty(1 << 20, dtype=torch.uint8, pin_memory=True)


@pytest.mark.parametrize("index", range(2000))
def test_idle(index):
    STARTS["idle"].append(time.perf_counter())


@pytest.mark.parametrize("index", range(50))
def test_cached(index):
    STARTS["cached"].append(time.perf_counter())
    pinned()


@pytest.mark.parametrize("index", range(50))
def test_cycle(index):
    STARTS["cycle"].append(time.perf_counter())
    cycle = [pinned()]
    cycle.append(cycle)


def test_saves_the_times():
    with open(os.environ["TIMES"], "w") as file:
        json.dump(STARTS, file)
