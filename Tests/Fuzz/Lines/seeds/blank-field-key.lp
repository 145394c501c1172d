m f=1,	g=2,f=3
