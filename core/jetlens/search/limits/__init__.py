"""Upper limits on a signal, from hunts with more and more of it injected."""
