import os

# Only the tests that ask for SigLIP start it.
os.environ["SIGLIP_CHECKPOINT_PATH"] = ""
