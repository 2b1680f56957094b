from torchclinic.checking.judge import judge


def test_an_error_is_quoted_without_terminal_codes():
    def predict_all(model, batches):
        raise ValueError("do this \x1b[1monly\x1b[0m if you trust it")

    verdict = judge("compile-call-has-no-effect", predict_all)
    assert verdict.error == "ValueError: do this only if you trust it"
