/// A number without its dot, and how many digits followed the dot.
struct DecimalNumber {
    /// 5²⁷ is the last power of five that fits 64 bits.
    static var maxDecimals: Int { 27 }

    let digits: UInt64
    let decimals: Int

    /// The nearest float.
    @inline(always) var rounded: Double { divide(digits, byPowerOfTen: decimals) }
}

extension DecimalNumber {
    /// Nil if the digits do not fit 64 bits.
    @inline(always) init?(whole: UInt64, fraction: UInt64, decimals: Int) {
        let (fives, isTooLarge) = whole.multipliedReportingOverflow(by: powersOfFive[decimals])
        let (sum, carries) = (fives &<< decimals).addingReportingOverflow(fraction)
        guard !isTooLarge, !carries, fives <= .max &>> decimals else { return nil }
        self.init(digits: sum, decimals: decimals)
    }
}

private let powersOfFive: InlineArray<28, UInt64> = [
    1, 5, 25, 125, 625, 3_125, 15_625, 78_125, 390_625, 1_953_125, 9_765_625, 48_828_125, 244_140_625,
    1_220_703_125, 6_103_515_625, 30_517_578_125, 152_587_890_625, 762_939_453_125, 3_814_697_265_625,
    19_073_486_328_125, 95_367_431_640_625, 476_837_158_203_125, 2_384_185_791_015_625,
    11_920_928_955_078_125, 59_604_644_775_390_625, 298_023_223_876_953_125, 1_490_116_119_384_765_625,
    7_450_580_596_923_828_125,
]

/// 2¹²⁷ over each power of five with its highest bit moved to the top, rounded down.
private let reciprocalsOfFive: InlineArray<28, UInt64> = [
    0xFFFF_FFFF_FFFF_FFFF, 0xCCCC_CCCC_CCCC_CCCC, 0xA3D7_0A3D_70A3_D70A, 0x8312_6E97_8D4F_DF3B,
    0xD1B7_1758_E219_652B, 0xA7C5_AC47_1B47_8423, 0x8637_BD05_AF6C_69B5, 0xD6BF_94D5_E57A_42BC,
    0xABCC_7711_8461_CEFC, 0x8970_5F41_36B4_A597, 0xDBE6_FECE_BDED_D5BE, 0xAFEB_FF0B_CB24_AAFE,
    0x8CBC_CC09_6F50_88CB, 0xE12E_1342_4BB4_0E13, 0xB424_DC35_095C_D80F, 0x901D_7CF7_3AB0_ACD9,
    0xE695_94BE_C44D_E15B, 0xB877_AA32_36A4_B449, 0x9392_EE8E_921D_5D07, 0xEC1E_4A7D_B695_61A5,
    0xBCE5_0864_9211_1AEA, 0x971D_A050_74DA_7BEE, 0xF1C9_0080_BAF7_2CB1, 0xC16D_9A00_9592_8A27,
    0x9ABE_14CD_4475_3B52, 0xF796_87AE_D3EE_C551, 0xC612_0625_7658_9DDA, 0x9E74_D1B7_91E0_7E48,
]

/// `digits` ÷ 10ⁿ, rounded once. Since 10ⁿ = 5ⁿ·2ⁿ, only the division by 5ⁿ is inexact.
@inline(always) private func divide(_ digits: UInt64, byPowerOfTen exponent: Int) -> Double {
    let divisor = powersOfFive[exponent]
    // This is exact up to 2⁵³, but that bound would split floats of full precision unpredictably in two.
    if (digits | divisor) < 1 << 44 {
        return Double(Int64(digits)) / Double(Int64(divisor)) * powerOfTwo(0 &- exponent)
    }
    guard digits != 0 else { return 0 }
    let (up, down) = (digits.leadingZeroBitCount, divisor.leadingZeroBitCount)
    let dividend = digits &<< up
    // A quotient of 63 or 64 bits, with a low bit set if anything remains, rounds as the true one does.
    // The product falls short of it by less than 2, which matters only next to a multiple of 2⁹.
    var quotient = dividend.multipliedFullWidth(by: reciprocalsOfFive[exponent]).high
    var isExact = false
    if (quotient &+ 1) & 0x1FF <= 1 {
        let division = (divisor &<< down).dividingFullWidth((dividend &>> 1, dividend &<< 63))
        (quotient, isExact) = (division.quotient, division.remainder == 0)
    }
    let half = Int64(quotient &>> 1 | quotient & 1 | (isExact ? 0 : 1))
    return Double(half) * powerOfTwo(down &- up &- 62 &- exponent)
}

@inline(always) private func powerOfTwo(_ exponent: Int) -> Double {
    Double(bitPattern: UInt64(truncatingIfNeeded: 1023 &+ exponent) &<< 52)
}
