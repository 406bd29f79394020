"""A short chaos run, and that its accounts can find fault."""

import re

import pytest
from click.testing import CliRunner

from tests.chaos import WEIGHTS, account, main

UNEXCUSED = "repeated without a fault"


def test_one_fault_of_each_kind_breaks_no_promise():
    arguments = ["--messages", "39000", "--faults", str(len(WEIGHTS))]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert re.search(r"^delivered +38,960\ndead +40$", result.output, re.M)


@pytest.mark.parametrize(
    ("deliveries", "dead", "breach"),
    [
        ([(1, "a", "held"), (2, "b", "x")], [0], None),
        ([(1, "a", "held"), (1, "a", "y"), (2, "b", "x")], [0], None),
        ([(1, "a", "held")], [0], "lost"),
        ([(1, "a", "y"), (1, "a", "z"), (2, "b", "x")], [0], UNEXCUSED),
        ([(1, "a", "held"), (1, "a", "held"), (1, "a", "y"), (2, "b", "x")], [0], UNEXCUSED),
        ([(1, "a", "held"), (2, "b", "x"), (2, "b", "y")], [0], UNEXCUSED),
        ([(1, "a", "held"), (1, "c", "y"), (2, "b", "x")], [0], "repeated under another id"),
        ([(1, "a", "held"), (2, "a", "x")], [0], "ids used twice"),
        ([(1, "a", "held")], [0, 2], "dead without cause"),
    ],
)
def test_the_accounts_excuse_only_what_a_victim_held(deliveries, dead, breach):
    _, breaches = account(3, deliveries, dead, {"held"}, poison=set())
    assert [name for name, count in breaches.items() if count] == [breach] * bool(breach)
