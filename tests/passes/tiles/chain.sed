# Makes the loop of product.txt like attention's: a first product, much work on it, and a second that takes the result.
/%next = /c\
    %first = tile.product bf16 %left, bf16 %right, %nothing shape [1, 128, 128, 64] : vector<8192xbf16>, vector<8192xbf16>, vector<16384xf32>\
    %square = arith.mulf %first, %first : vector<16384xf32>\
    %narrow = arith.truncf %square : vector<16384xf32> to vector<16384xbf16>\
    %values = tile.load %b[%inner, %zero] shape [128, 128] : !matrix -> vector<16384xbf16>\
    %next = tile.product bf16 %narrow, bf16 %values, %total shape [1, 128, 128, 128] : vector<16384xbf16>, vector<16384xbf16>, vector<16384xf32>
