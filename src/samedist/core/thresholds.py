"""Every threshold and share of alpha that decides a finding, a verdict or a gate."""

# Columns and gates

# Shares, relations and steps

# Copies and repeats

# Rules

# The audit

# What a result may show
