module example

go 1.19

require bursar v0.0.0

replace bursar => ../../../user/adapters/go
