"""What a fit means, whoever made it: its channels, effects, target, spend and priors."""
