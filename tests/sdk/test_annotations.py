"""Which of an App's annotations must exist when it runs."""

import sys
from types import ModuleType

import pytest

from fairtrial import InputError, testing

OPENING = """
from typing import TYPE_CHECKING, Annotated
from pydantic import BaseModel, Field
from fairtrial import App, State, action
if TYPE_CHECKING:
    from decimal import Decimal
"""


@pytest.fixture(params=["", "from __future__ import annotations"], ids=["deferred", "text"])
def play(request, monkeypatch):
    def load(source):
        module = ModuleType("till")
        monkeypatch.setitem(sys.modules, "till", module)
        exec(request.param + OPENING + source, vars(module))
        return testing.Play(module.Till, {})

    return load


def test_results_and_attributes_may_name_what_only_a_type_checker_imports(play):
    till = play("""
class Till(App):
    state: Drawer
    rate: Decimal

    class Coin(BaseModel):
        cents: Annotated[int, Field(gt=0)]

    @action
    def add[N: int](self, coin: Coin, times: N) -> Decimal:
        return self.state.cents + coin.cents * times

class Drawer(State):
    cents: int = 1
""")
    assert till.act("add", {"coin": {"cents": 5}, "times": 2}).observation == "11"
    assert "greater than 0" in till.act("add", {"coin": {"cents": 0}, "times": 2}).observation


def test_an_action_named_list_does_not_hide_the_type(play):
    till = play("""
class Till(App):
    @action
    def add(self, coins: list[int]) -> int:
        return sum(coins)

    @action
    def list(self) -> list[int]:
        return []
""")
    assert till.act("add", {"coins": [1, 2]}).observation == "3"


def test_the_state_may_be_given_by_an_alias(play):
    till = play("""
class Drawer(State):
    cents: int = 1

type Kept = Drawer

class Till(App[Kept]):
    @action
    def count(self):
        return self.state.cents
""")
    assert till.act("count", {}).observation == "1"


@pytest.mark.parametrize("hint", ["Decimal", "Amounts", "Price", "Annotated[int, Decimal(1)]"])
def test_a_name_that_a_parameter_lacks_is_given(play, hint):
    with pytest.raises(InputError, match=r"Till\.add .* needs `Decimal`.*TYPE_CHECKING"):
        play(f"""
type Amounts = list[Decimal]

class Price(BaseModel):
    amount: Decimal

class Till(App):
    @action
    def add(self, amount: {hint}): ...
""")


def test_a_name_that_the_state_lacks_is_given(play):
    with pytest.raises(InputError, match=r"State of Till .* needs `Decimal`.*TYPE_CHECKING"):
        play("""
class Drawer(State):
    total: Decimal | None = None

class Till(App[Drawer]):
    @action
    def count(self): ...
""")
