"""What can be said of a plan: facts, findings, verdicts on logs, and the loss."""
