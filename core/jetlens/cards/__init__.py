"""The detector card: one page that says how wide a net a detector casts, measured on the standard probes."""
