.PHONY: deb

deb:
	debian/build-packages $(VERSION)
