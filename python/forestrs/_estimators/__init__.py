"""Trees and forests with scikit-learn's interface, and the learners that fit them."""
