"""An agent on its own, given orders by hand."""

from skyveil.messages import AgentConfig, Operate, RadioTask, Recall, Schedule, Silence, Start
from skyveil_onboard.agent import Agent

TASKS = tuple(RadioTask(slot, 0, "send", 0.1) for slot in range(3))
SCHEDULE = Schedule("gu", 1.0, TASKS)


def radio_commands(orders_at, steps_s=None):
    agent = Agent(AgentConfig("gu"))
    return [
        message
        for now_s in steps_s or [tick / 10 for tick in range(100)]
        for message in agent.step(now_s, orders_at.get(now_s, []))
        if isinstance(message, Operate | Silence)
    ]


def test_nothing_goes_on_the_air_without_both_a_schedule_and_then_a_start():
    assert radio_commands({0: [SCHEDULE]}) == []
    assert radio_commands({0: [Start("gu", 2)], 1: [SCHEDULE]}) == []


def test_a_repeated_order_changes_nothing():
    orders = [SCHEDULE, Start("gu", 2)]
    sent = radio_commands({0: orders, 3: orders, 4: [Start("gu", 7)]})
    assert sent == [Operate("gu", task, 2 + task.slot, 3 + task.slot) for task in TASKS]


def test_a_recall_is_final():
    orders = [SCHEDULE, Start("gu", 2)]
    sent = radio_commands({0: orders, 2.5: [Recall("gu", None)], 2.6: orders})
    assert sent == [Operate("gu", TASKS[0], 2, 3), Silence("gu", 2.5)]


def test_a_stalled_agent_skips_what_it_missed_and_never_sends_late():
    sent = radio_commands({0: [SCHEDULE, Start("gu", 2)]}, steps_s=[0, 4.5])
    assert sent == [Operate("gu", TASKS[2], 4.5, 5)]
