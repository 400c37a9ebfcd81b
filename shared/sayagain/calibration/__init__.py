"""What the voters' scores are worth: named features, the weights that were fitted to them, and the fitter."""
