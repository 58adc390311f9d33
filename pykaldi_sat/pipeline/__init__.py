"""The mathematics over files: model directories, streaming, jobs and fingerprints."""
