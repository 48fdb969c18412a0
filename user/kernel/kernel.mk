# See internal.h. This holds for every rule that compiles or lints a source of this folder.
USER_CPPFLAGS += $(if $(filter user/kernel/%,$<),-DBURSAR_KERNEL_FOLDER)
