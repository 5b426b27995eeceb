from dutypoint import fit, simulate, summarise_causes


def test_a_tag_with_a_bar_in_its_name_is_one_cause():
    log = simulate("screw-pump", 20).rename(columns={"flow": "Pump1|Flow"})
    model = fit(log, inputs=["dp", "speed"], outputs=["torque", "Pump1|Flow"])
    assert list(summarise_causes(model)["causes"]) == list(model.causes)
