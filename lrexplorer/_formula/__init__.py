"""Formulas of the step: their tree, its parser, its evaluator and its timeline."""
