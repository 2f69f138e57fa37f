"""Losses: functions of the target and the prediction, with their first two derivatives."""
