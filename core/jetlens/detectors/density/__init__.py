"""A density estimate from boosted trees (Awaya and Ma, JMLR 2024), which TreeANODE is built on."""
