# comment
cpu\ 1,host=a\,b,dir=C:\tmp,city=Zürich f=1.5e-05,g=.5,i=-3i,u=18446744073709551615u,b=true,f=2. 1700000000000
log msg="say \"hi\"
twice\\",n=0.12345678901234567
bad,room= v=1,5 s="open
