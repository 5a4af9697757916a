"""Launches under the habits of AMD's driver and of Arm, on the fake driver."""

SCALE = '"kernel void scale(float a, global float *x) {}"'


def test_a_kernel_may_require_more_than_the_device_reports(run_on_fake):
    printed = run_on_fake(f"""
        for rows in 4, 0:
            fake("required_rows").value = rows
            scale, x = cl.Program({SCALE}).scale, cl.Buffer(4)
            try:
                scale(1, x, groups=(1, 1), local_size=(64, 4)).wait()
                print("ran")
            except cl.InvalidWorkGroupSize as error:
                print("refused" if "allows 64" in str(error) else error)
    """)
    assert printed.split() == ["ran", "refused"]


def test_the_extension_alone_shows_sub_groups(run_on_fake):
    printed = run_on_fake(f"""
        fake("lists_sub_groups").value = 1
        print(cl.Program({SCALE}).scale.sub_group_info().max_size(64))
    """)
    assert printed == "32\n"


def test_an_address_keeps_its_tag(run_on_fake):
    # The driver aborts on an address that it has not given out.
    printed = run_on_fake(f"""
        fake("svm_tag").value = 0xB4
        scale, svm = cl.Program({SCALE}).scale, cl.SVM(64, "float32")
        for memory in svm, svm, svm[32:], cl.Buffer(4), svm:
            scale(1, memory, global_size=1).wait()
        print(hex(svm.int_ptr >> 56))
    """)
    assert printed == "0xb4\n"
