"""`elman report`: one page of pictures of a trained model."""
