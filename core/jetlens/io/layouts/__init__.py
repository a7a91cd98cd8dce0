"""The ways in which a file can arrange jets in its arrays, such as Delphes' or NanoAOD's."""
