"""Kinds of parameter, schedules and their combinators, runs, plans, and the saved format."""
