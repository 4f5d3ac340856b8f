import shutil
import threading

import pytest

from ape.backends.ledger import BudgetOptions, Ledger
from ape.core.errors import InputError
from ape.core.replies import NO_USAGE, Usage

WORST, ACTUAL = Usage(1, 100, 50, 0.5), Usage(1, 20, 5, 0.125)


@pytest.mark.parametrize("caps", [{"calls": 2}, {"tokens": 300}, {"usd": 1}])
def test_each_cap_holds_the_worst_case(caps):
    ledger = Ledger(BudgetOptions(**caps))
    assert [bool(ledger.reserve(WORST, wait=False)) for _ in range(3)] == [True, True, False]


def test_a_reservation_waits_for_one_in_flight_to_settle():
    ledger = Ledger(BudgetOptions(tokens=200))
    first = ledger.reserve(WORST)
    threading.Timer(0.02, ledger.settle, (first, ACTUAL)).start()
    second = ledger.reserve(WORST)
    ledger.forfeit(second)
    assert ledger.reserve(WORST) is None
    assert (ledger.spent, ledger.wasted) == (ACTUAL + WORST, WORST)


def test_a_killed_run_is_charged_for_what_was_in_flight(tmp_path):
    ledger = Ledger(path=tmp_path / "live.json")
    ledger.settle(ledger.reserve(WORST), ACTUAL)
    ledger.reserve(WORST)
    ledger.reserve(WORST, billable=False)
    shutil.copy(tmp_path / "live.json", tmp_path / "killed.json")
    ledger.close()
    for name in ("killed.json", "killed.json", "live.json"):
        resumed = Ledger(path=tmp_path / name)
        assert (resumed.spent, resumed.wasted) == (ACTUAL + WORST, WORST)
        resumed.close()
    assert ledger.reserve(NO_USAGE) is None


def test_priced_spend_stays_capped_beside_an_unpriced_model():
    ledger = Ledger(BudgetOptions(usd=0.6))
    ledger.settle(ledger.reserve(Usage(1, 9, 9, None)), Usage(1, 1, 1, None))
    ledger.settle(ledger.reserve(WORST), ACTUAL)
    assert ledger.spent.cost_usd is None
    assert ledger.reserve(WORST) is None


@pytest.mark.parametrize("content", ["{", '{"version": 99}', "[]"])
def test_a_damaged_record_never_resets_the_spend_in_silence(tmp_path, content):
    (tmp_path / "ledger.json").write_text(content)
    with pytest.raises(InputError, match="damaged"):
        Ledger(path=tmp_path / "ledger.json")
