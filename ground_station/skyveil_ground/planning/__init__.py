"""Plans a secure collection mission. Start at `planner.plan_mission`."""
