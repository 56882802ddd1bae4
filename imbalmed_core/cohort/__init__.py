"""Tables of patients: reading, outcomes and simulation."""
