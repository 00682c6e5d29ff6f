"""Takes out every transmission that a plan does not need."""

import numpy as np

from skyveil.arrays import Bools, Floats, Ints
from skyveil_ground.planning.goals import LEAST_GAIN, Goals
from skyveil_ground.planning.links import Links


def tidy(goals: Goals, paths_m: Floats, links: Links) -> Links:
    """Silence the jammers that add next to nothing, then drop the links that do."""
    scenario = goals.scenario
    _, secret = goals.totals(paths_m, links)
    unjammed = links.silenced(links.jammed).rates(scenario, paths_m)
    gain = links.rates(scenario, paths_m).secret - unjammed.secret
    idle = links.jammed & (gain < LEAST_GAIN)
    links = links.silenced(
        _affordable(links.user, idle, gain.clip(0), secret - goals.secret_demand)
    )

    collected, secret = goals.totals(paths_m, links)
    rates = links.rates(scenario, paths_m)
    spare = np.where(goals.demand > 0, collected - goals.demand, np.inf)
    needless = _affordable(links.user, rates.secret < LEAST_GAIN, rates.collected, spare)
    return links[~_affordable(links.user, needless, rates.secret, secret - goals.secret_demand)]


def _affordable(user: Ints, wished: Bools, loss: Floats, spare: Floats) -> Bools:
    """As many of the wished cuts as each user's spare data pays for, the cheapest first."""
    granted = np.zeros(len(user), bool)
    for owner in np.unique(user[wished]):
        cuts = np.flatnonzero(wished & (user == owner))
        cuts = cuts[loss[cuts].argsort(kind="stable")]
        granted[cuts] = loss[cuts].cumsum() <= max(spare[owner], 0) + 1e-12
    return granted
