"""Names of inputs and outputs, and the bytes behind them: files, pipes and standard streams."""
