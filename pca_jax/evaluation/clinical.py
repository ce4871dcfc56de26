"""The columns of a lesion table that a clinic knows without measuring the images."""

TITLES = {
    "pirads": "PI-RADS",
    "age": "Age",
    "psa": "PSA",
    "psa_density": "PSA density",
    "prostate_volume": "Prostate volume",
}
OF_PATIENT = tuple(name for name in TITLES if name != "pirads")
