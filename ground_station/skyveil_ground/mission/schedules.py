"""Splits a plan into each agent's share."""

import numpy as np

from skyveil.checker import TOLERANCE_W
from skyveil.messages import RadioTask, Route, Schedule
from skyveil.plan import Plan, Role


def split(plan: Plan) -> list[Schedule]:
    """Schedules for the drones, users and eavesdropper probes, in that order."""
    scenario = plan.scenario
    origin = (scenario.origin.lat_deg, scenario.origin.lon_deg, scenario.origin.alt_m)
    schedules = []
    for index, uav in enumerate(scenario.uavs):
        tasks = []
        for slot, role in enumerate(plan.role[index]):
            channel, power_w = int(plan.user[index, slot]), float(plan.jam_power_w[index, slot])
            if role == Role.COLLECT:
                tasks.append(RadioTask(slot, channel, "listen"))
            elif role == Role.JAM and power_w >= TOLERANCE_W:
                tasks.append(RadioTask(slot, channel, "jam", power_w))
        route = Route(origin, tuple(map(tuple, plan.position_m[index].astype(float).tolist())))
        schedules.append(Schedule(uav.name, scenario.slot_s, tuple(tasks), route))

    sends = [
        RadioTask(slot, channel, "send", float(plan.user_power_w[channel, slot]))
        for slot, channel in np.argwhere(plan.user_power_w.T >= TOLERANCE_W).tolist()
    ]
    for channel, user in enumerate(scenario.users):
        own = tuple(task for task in sends if task.channel == channel)
        schedules.append(Schedule(user.name, scenario.slot_s, own))
    taps = tuple(RadioTask(task.slot, task.channel, "listen") for task in sends)
    return schedules + [Schedule(eve.name, scenario.slot_s, taps) for eve in scenario.eavesdroppers]
