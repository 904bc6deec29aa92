# The program through which tests/e2e/test_library.py uses the shared library.
test-programs: $(BUILD)/tests/e2e/library_user

$(BUILD)/tests/e2e/library_user: $(BUILD)/obj/tests/e2e/library_user.o $(BUILD)/libexecutor.so
	@mkdir -p $(@D)
	$(LINK) $< -L$(BUILD) -lexecutor -Wl,-rpath,'$$ORIGIN/../..' -o $@
