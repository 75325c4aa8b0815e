from collections import Counter
from random import Random

import numpy as np
import pytest

from loadvane.placement.client import Address
from loadvane.placement.needs import settle
from loadvane.placement.ranking import rank
from loadvane.placement.room import CHANCES, Node, Room, Supply
from loadvane.prometheus.hosts import host_of


def node(name, cores, memory=60, *, doubt=0.2, speed=1, covered=3600):
    def supply(free, spread):
        curve = np.maximum(free - spread * np.array(CHANCES), 0).tolist() if covered else None
        return Supply(total=64, expected=free, stays_free=curve)

    room = Room(duration=3600, covered=covered, speed=speed, cpu=supply(cores, doubt), memory=supply(memory, 0.2))
    return Node(name, name, room)


def order(*nodes):
    return "".join(ranked.node.name for ranked in rank(nodes, 4, 4, 1, Random(0)).nodes)


def booked(nodes, count, cpu=4, memory=4):
    return Counter(choice.name for choice in rank(nodes, cpu, memory, count, Random(0)).choices)


def test_the_chance_comes_first_and_then_the_work_to_spare():
    assert order(node("d", 30, doubt=40), node("c", 8), node("b", 12), node("a", 8, speed=2), node("e", 3)) == "abcde"


def test_a_node_without_history_ranks_between_the_likely_and_the_unlikely():
    nodes = node("d", 3, covered=0), node("c", 5, doubt=4), node("b", 40, covered=0), node("a", 5)
    assert order(*nodes) == "abcd"


def test_a_job_of_unknown_size_avoids_a_node_that_is_running_out_of_memory():
    roomy, leaking = node("roomy", 8), node("leaking", 60)
    roomy.room.memory = Supply(total=32e9, expected=8e9, stays_free=[8e9] * len(CHANCES))
    leaking.room.memory = Supply(total=32e9, expected=1e9, stays_free=[0] * len(CHANCES))
    needs = settle({}, {}, lambda: None)
    assert booked([leaking, roomy], 1, needs.cpu.value, needs.memory.value) == {"roomy": 1}


def test_a_short_sight_lowers_the_chance():
    whole, half = (node("", 8, doubt=5, covered=covered).room.chance(4, 0) for covered in (3600, 1800))
    assert (whole, half) == pytest.approx((0.8, 0.64))


def test_a_burst_is_booked_by_whichever_resource_runs_out():
    assert booked([node("a", 33), node("b", 17), node("c", 2)], 12) == {"a": 8, "b": 4}
    assert booked([node("a", 60, memory=9), node("b", 17)], 6) == {"a": 2, "b": 4}


def test_more_jobs_than_fit_overbook_evenly():
    assert booked([node("a", 60, memory=10), node("b", 60, memory=20)], 30, cpu=0.1) == {"a": 10, "b": 20}


def test_separate_calls_spread_over_near_ties_alone():
    nodes = [node("a", 20), node("b", 19.9), node("c", 19.95), node("d", 18)]
    random = Random(0)
    wins = Counter(rank(nodes, 4, 4, 1, random).choices[0].name for _ in range(300))
    assert set(wins) == set("abc")
    assert min(wins.values()) > 70


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("node1", (False, "node1", 19876, "")),
        ("[::1]:80", (False, "::1", 80, "")),
        ("https://node1/", (True, "node1", 19876, "")),
        ("https://proxy/hosts/a/", (True, "proxy", 443, "/hosts/a")),
    ],
)
def test_addresses(text, parts):
    assert Address.parse(text, 19876)[1:] == parts


def test_a_host_is_an_instance_less_its_port():
    assert list(map(host_of, ["a:1", "a", "[fd00::1]:9100", "fd00::1"])) == ["a", "a", "fd00::1", "fd00::1"]
