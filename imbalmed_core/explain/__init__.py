"""Why a patient has the risk shown."""
